import { Blocks, Library, type LucideIcon, SquareTerminal, Users, Workflow, Zap } from "lucide-react";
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
  { path: "catalog", title: "Catalog", icon: Library, component: lazy(() => import("./catalog/CatalogPage")) },
  { path: "flow", title: "Flow", icon: Workflow, component: lazy(() => import("./flow/FlowPage")) },
  { path: "rules", title: "Rules", icon: Zap, component: lazy(() => import("./rules/RulesPage")) },
  {
    path: "subscribers",
    title: "Subscribers",
    icon: Users,
    component: lazy(() => import("./subscribers/SubscribersPage")),
  },
];
