import { type ReactNode, useId, useState } from "react";
import type { Tidewatch } from "tidewatch";
import { quoteName } from "../../sql/quote";
import { Button, Dialog, ErrorNotice, Field, Input, useAction } from "../../ui";

export interface FormField {
  column: string;
  label: string;
  hint?: string;
  placeholder?: string | undefined;
  initial?: string | undefined;
  required?: boolean;
  suggestions?: readonly string[] | undefined;
}

/** Columns, each with what was typed for it. */
export type Values = [column: string, value: string][];

/** A column that is left empty gets its default. `table` is SQL. */
export async function insertRow(client: Tidewatch, table: string, values: Values): Promise<void> {
  const given = values.filter(([, value]) => value !== "");
  const [names, slots] = [given.map(([column]) => quoteName(column)), given.map((_, at) => `$${at + 1}`)];
  await client.query(
    `INSERT INTO ${table} (${names.join(", ")}) VALUES (${slots.join(", ")})`,
    given.map(([, value]) => value),
  );
}

/** Likewise, for the row that has this key. */
export async function updateRow(client: Tidewatch, table: string, key: Values, values: Values): Promise<void> {
  const params: string[] = [];
  const equal = ([column, value]: Values[number]): string => `${quoteName(column)} = $${params.push(value)}`;
  const settings = values.map((each) => (each[1] === "" ? `${quoteName(each[0])} = DEFAULT` : equal(each)));
  const sql = `UPDATE ${table} SET ${settings.join(", ")} WHERE ${key.map(equal).join(" AND ")}`;
  const { count } = await client.query(sql, params);
  if (count === 0) throw new Error("It has been removed or renamed meanwhile.");
}

interface RowFormProps {
  title: string;
  verb: string;
  fields: readonly FormField[];
  save: (values: Values) => Promise<void>;
  onClose: () => void;
}

/** A dialog with a field for each column. The server judges the values, and its error leaves them as they are. */
export function RowForm({ title, verb, fields, save, onClose }: RowFormProps): ReactNode {
  const [typed, setTyped] = useState<ReadonlyMap<string, string>>(
    () => new Map(fields.map(({ column, initial }) => [column, initial ?? ""])),
  );
  const action = useAction(() => save([...typed]).then(onClose));
  const lists = useId();
  return (
    <Dialog title={title} onClose={onClose}>
      <form
        className="stack dialog-content"
        onSubmit={(event) => {
          event.preventDefault();
          action.run();
        }}
      >
        {fields.map(({ column, label, hint, placeholder, required, suggestions }, at) => (
          <Field key={column} label={label} hint={hint}>
            <Input
              value={typed.get(column) ?? ""}
              placeholder={placeholder}
              required={required}
              list={suggestions && `${lists}${at}`}
              onChange={(event) => setTyped(new Map(typed).set(column, event.target.value))}
            />
          </Field>
        ))}
        {fields.map(({ column, suggestions }, at) => (
          <datalist key={column} id={`${lists}${at}`}>
            {suggestions?.map((value) => (
              <option key={value} value={value} />
            ))}
          </datalist>
        ))}
        {action.error !== undefined && <ErrorNotice error={action.error} />}
        <div className="row dialog-buttons">
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" variant="primary" disabled={action.isPending}>
            {verb}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
