import type { ReactNode } from "react";
import { ErrorNotice, Loading } from "../ui";
import { Grid } from "./Grid";
import { type Followed, useResult } from "./useResult";

interface LiveGridProps extends Followed {
  label: string;
  empty?: ReactNode;
}

/** A query's live result in a grid, with nothing around it. */
export function LiveGrid({ label, empty, ...query }: LiveGridProps): ReactNode {
  const [{ status, error, columns, rows }, activity] = useResult(query);
  if (error) return <ErrorNotice error={error} />;
  if (status === "loading") return <Loading />;
  return (
    <Grid label={label} columns={columns} rows={rows} activity={activity} followsEnd={query.isStream} empty={empty} />
  );
}
