import { common } from "./common";
import { editing } from "./editing";
import { managing } from "./managing";
import { running } from "./running";

/** The Studio's own words in Simplified Chinese. */
export const zh = { ...common, ...editing, ...managing, ...running };
