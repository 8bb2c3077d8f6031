import { type ReactNode, useState } from "react";
import { useTidewatch } from "tidewatch/react";
import { quoteName } from "../../sql/quote";
import { SqlText } from "../../sql/SqlText";
import { Button, Checkbox, Dialog, ErrorNotice, Field, Input, useAction } from "../../ui";

interface SaveViewProps {
  sql: string;
  /** Hears the view's name, as SQL has it. */
  onSaved: (name: string) => void;
  onClose: () => void;
}

export function SaveView({ sql, onSaved, onClose }: SaveViewProps): ReactNode {
  const client = useTidewatch();
  const [typed, setTyped] = useState("");
  const [isMaterialized, setIsMaterialized] = useState(false);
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
          Materialized: the server keeps its result, always current
        </Checkbox>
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
