/** The page's CSP nonce, which every library that adds a style element has to carry. */
export const nonce = document.querySelector<HTMLMetaElement>('meta[property="csp-nonce"]')?.nonce ?? "";

// Radix looks for it under this name.
Object.assign(globalThis, { __webpack_nonce__: nonce });
