// The pieces that pages are made of.
export { Badge, type Tone } from "./Badge";
export { Button, IconButton } from "./Button";
export { CopyButton } from "./CopyButton";
export { Dialog } from "./Dialog";
export { Checkbox, Field, Input, Segmented, Select } from "./fields";
export { Page, Panel, Stat } from "./Page";
export { Empty, ErrorNotice, Loading, Notice } from "./states";
export { Table, type TableColumn } from "./Table";
export { useAction } from "./useAction";
