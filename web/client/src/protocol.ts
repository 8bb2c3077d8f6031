// What the server says on the WebSocket.

import type { Notice } from "./errors.js";
import type { Column } from "./shape.js";
import type { Value } from "./values.js";

export interface SnapshotPart {
  type: "snapshot";
  id: number;
  commit: number;
  columns: Column[];
  rows: Value[][];
  keys: string[];
  positions?: string[];
  more: boolean;
}

export interface Ready {
  type: "ready";
  id: number;
  commit: number;
  columns: Column[];
}

export interface WireChange {
  id: number;
  op: "insert" | "update" | "delete";
  key: string;
  row: Value[];
  changed?: string[];
  position?: string | undefined;
}

export interface CommitPart {
  type: "commit";
  commit: number;
  changes: WireChange[];
  more?: boolean;
}

export type Reply =
  | SnapshotPart
  | Ready
  | CommitPart
  | { type: "welcome" }
  | { type: "heartbeat"; commit: number }
  | ({ type: "error"; id?: number } & Notice);
