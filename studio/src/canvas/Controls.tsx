import { usePlaygroundTools } from "@flowgram.ai/free-layout-editor";
import { MinimapRender } from "@flowgram.ai/minimap-plugin";
import { Map as MapIcon, Maximize, ZoomIn, ZoomOut } from "lucide-react";
import { useState, type ReactNode } from "react";
import { t } from "@/i18n";
import { IconButton } from "@/ui/Button";
import { MIN_ZOOM } from "./viewport";

// A canvas cannot read CSS variables; these greys suit both themes.
export const MINIMAP_STYLE = {
  canvasWidth: 152,
  canvasHeight: 92,
  canvasPadding: 40,
  canvasBackground: "transparent",
  viewportBackground: "rgba(47, 158, 119, 0.1)",
  viewportBorderColor: "rgba(47, 158, 119, 0.8)",
  nodeColor: "rgba(128, 134, 130, 0.5)",
  nodeBorderWidth: 0,
  overlayColor: "transparent",
};
const MINIMAP_PANEL = { backgroundColor: "transparent", border: "none", boxShadow: "none", padding: 0 };
const MINIMAP_AT_REST = { scale: 1, opacity: 1, translateX: 0, translateY: 0 };

export function Controls({ onFit, minimap, children }: { onFit: () => void; minimap: boolean; children?: ReactNode }) {
  const { zoom, zoomin, zoomout } = usePlaygroundTools({ minZoom: MIN_ZOOM, maxZoom: 2 });
  const [mapShown, setMapShown] = useState(minimap);
  return (
    <>
      <div className="canvas-tools" role="toolbar" aria-label={t("Canvas tools")}>
        <IconButton icon={ZoomOut} label={t("Zoom out")} onClick={() => zoomout()} />
        <span className="zoom">{Math.round(zoom * 100)}%</span>
        <IconButton icon={ZoomIn} label={t("Zoom in")} onClick={() => zoomin()} />
        <IconButton icon={Maximize} label={t("Fit to view")} onClick={onFit} />
        <IconButton
          icon={MapIcon}
          label={t("Minimap")}
          aria-pressed={mapShown}
          onClick={() => setMapShown(!mapShown)}
        />
        {children}
      </div>
      {mapShown && (
        <div className="minimap" aria-hidden>
          <MinimapRender
            panelStyles={MINIMAP_PANEL}
            containerStyles={{ position: "static" }}
            inactiveStyle={MINIMAP_AT_REST}
          />
        </div>
      )}
    </>
  );
}
