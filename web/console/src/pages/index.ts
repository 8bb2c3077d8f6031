import { Blocks, type LucideIcon, SquareTerminal } from "lucide-react";
import { type ComponentType, lazy } from "react";

interface PageEntry {
  /** The first part of its routes. */
  path: string;
  title: string;
  icon: LucideIcon;
  component: ComponentType;
}

/** The pages, in the order of the navigation. */
export const PAGES: readonly PageEntry[] = [
  { path: "query", title: "Query", icon: SquareTerminal, component: lazy(() => import("./query/QueryPage")) },
  { path: "builder", title: "Builder", icon: Blocks, component: lazy(() => import("./builder/BuilderPage")) },
];
