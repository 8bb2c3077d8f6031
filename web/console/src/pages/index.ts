import { Blocks, Library, type LucideIcon, SquareTerminal, Users, Workflow, Zap } from "lucide-react";
import type { ComponentType } from "react";
import BuilderPage from "./builder/BuilderPage";
import CatalogPage from "./catalog/CatalogPage";
import FlowPage from "./flow/FlowPage";
import QueryPage from "./query/QueryPage";
import RulesPage from "./rules/RulesPage";
import SubscribersPage from "./subscribers/SubscribersPage";

interface PageEntry {
  /** The first part of its routes. */
  path: string;
  title: string;
  icon: LucideIcon;
  component: ComponentType;
}

/** The pages, in the order of the navigation. None is loaded lazily, since the server may be restarting just then. */
export const PAGES: readonly PageEntry[] = [
  { path: "query", title: "Query", icon: SquareTerminal, component: QueryPage },
  { path: "builder", title: "Builder", icon: Blocks, component: BuilderPage },
  { path: "catalog", title: "Catalog", icon: Library, component: CatalogPage },
  { path: "flow", title: "Flow", icon: Workflow, component: FlowPage },
  { path: "rules", title: "Rules", icon: Zap, component: RulesPage },
  { path: "subscribers", title: "Subscribers", icon: Users, component: SubscribersPage },
];
