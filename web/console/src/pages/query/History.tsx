import { History as HistoryIcon } from "lucide-react";
import { type ReactNode, useState } from "react";
import { formatAgo, formatTime } from "../../format";
import { useUser } from "../../session/user";
import { SqlText } from "../../sql/SqlText";
import { Button, Dialog, Empty, Input } from "../../ui";
import { clearHistory, readHistory } from "./memory";

/** Enough to fill the three lines that are shown. */
const PREVIEW = 400;

export function History({ onPick, onClose }: { onPick: (sql: string) => void; onClose: () => void }): ReactNode {
  const user = useUser();
  const [history, setHistory] = useState(() => readHistory(user));
  const [search, setSearch] = useState("");
  const found = history.filter(({ sql }) => sql.toLowerCase().includes(search.toLowerCase()));
  const clear = (): void => {
    clearHistory(user);
    setHistory([]);
  };

  return (
    <Dialog title="History" onClose={onClose}>
      <div className="stack">
        <div className="history-search">
          <Input
            type="search"
            aria-label="Search"
            placeholder="Search"
            onChange={({ target }) => setSearch(target.value)}
          />
          <Button variant="quiet" onClick={clear} disabled={history.length === 0}>
            Clear
          </Button>
        </div>
        <div className="history">
          {found.map(({ sql, at }) => (
            <button key={sql} type="button" className="pick" onClick={() => onPick(sql)}>
              <SqlText sql={sql.slice(0, PREVIEW)} />
              <time title={formatTime(at)}>{formatAgo(at)}</time>
            </button>
          ))}
          {found.length === 0 && (
            <Empty icon={HistoryIcon} title={history.length === 0 ? "Nothing has been run yet" : "Nothing matches"} />
          )}
        </div>
      </div>
    </Dialog>
  );
}
