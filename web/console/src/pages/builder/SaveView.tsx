import { type ReactNode, useState } from "react";
import { useTidewatch } from "tidewatch/react";
import { formatCount } from "../../format";
import { quoteName } from "../../sql/quote";
import { SqlText } from "../../sql/SqlText";
import { Button, Checkbox, Dialog, ErrorNotice, Field, Input, useAction } from "../../ui";
import type { Design } from "./design";

interface SaveViewProps {
  design: Design;
  sqlOf: (design: Design) => string | undefined;
  /** Hears the view's name, as SQL has it. */
  onSaved: (name: string) => void;
  onClose: () => void;
}

export function SaveView({ design, sqlOf, onSaved, onClose }: SaveViewProps): ReactNode {
  const client = useTidewatch();
  const [typed, setTyped] = useState("");
  const [isMaterialized, setIsMaterialized] = useState(false);
  // With no order a limit only keeps the preview small, and would drop rows from the view at random.
  const [keepsLimit, setKeepsLimit] = useState(design.orders.length > 0);
  const sql = sqlOf(keepsLimit ? design : { ...design, limit: "" }) ?? "";
  const name = typed.trim().split(".").map(quoteName).join(".");
  const statement = `CREATE ${isMaterialized ? "MATERIALIZED " : ""}VIEW ${typed.trim() ? name : "…"} AS\n${sql}`;
  const save = useAction(async () => {
    await client.query(statement);
    onSaved(name);
  });

  return (
    <Dialog title="Save as a view" onClose={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          save.run();
        }}
      >
        <Field label="Name" hint="For another schema, write schema.name.">
          <Input required value={typed} onChange={({ target }) => setTyped(target.value)} />
        </Field>
        <Checkbox checked={isMaterialized} onChange={({ target }) => setIsMaterialized(target.checked)}>
          Materialize it: keep its result, always current
        </Checkbox>
        {design.limit !== "" && (
          <Checkbox checked={keepsLimit} onChange={({ target }) => setKeepsLimit(target.checked)}>
            Limit it to {formatCount(design.limit, "row")}
          </Checkbox>
        )}
        <pre className="text-block" tabIndex={0}>
          <SqlText sql={statement} />
        </pre>
        {save.error !== undefined && <ErrorNotice error={save.error} />}
        <div className="row dialog-actions">
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" variant="primary" disabled={save.isPending}>
            Save
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
