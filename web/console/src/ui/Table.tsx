import type { Key, ReactNode } from "react";

export interface TableColumn<Row> {
  header: string;
  cell: (row: Row) => ReactNode;
  /** Aligns it to the right. */
  numeric?: boolean;
  /** Leaves it out on a phone. */
  optional?: boolean;
}

interface TableProps<Row> {
  label: string;
  columns: readonly TableColumn<Row>[];
  rows: readonly Row[];
  rowKey: (row: Row) => Key;
  /** Shown in place of a table with no rows. */
  empty?: ReactNode;
  isSelected?: (row: Row) => boolean;
}

/** A plain table, for up to some hundreds of rows. A query's result belongs in a grid. */
export function Table<Row>({ label, columns, rows, rowKey, empty, isSelected }: TableProps<Row>): ReactNode {
  if (rows.length === 0 && empty !== undefined) return empty;
  return (
    <div className="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ header, numeric, optional }) => (
              <th key={header} scope="col" data-numeric={numeric} data-optional={optional}>
                {header}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={rowKey(row)} aria-current={isSelected?.(row)}>
              {columns.map(({ header, cell, numeric, optional }) => (
                <td key={header} data-numeric={numeric} data-optional={optional}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
