import "./lib/nonce";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/notices.css";
import "./styles/overlays.css";
import "./styles/content.css";
import "./styles/pages.css";
import "./styles/workspace.css";
import "./styles/runs.css";
import "./styles/narrow.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { queries } from "./api/queries";
import { App } from "./app/App";
import { Embedded } from "./app/Embedded";
import { ErrorBoundary } from "./ui/States";
import { Toaster } from "./ui/toast";

// No StrictMode: FlowGram disposes of its canvas on the first unmount, and does not make it again.
createRoot(document.getElementById("root") ?? document.body).render(
  <QueryClientProvider client={queries}>
    <ErrorBoundary>{location.pathname.endsWith("/embed") ? <Embedded /> : <App />}</ErrorBoundary>
    <Toaster />
  </QueryClientProvider>,
);
