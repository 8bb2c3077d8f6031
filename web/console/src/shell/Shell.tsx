import { Compass, LogOut } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { useConnection } from "tidewatch/react";
import { PAGES } from "../pages";
import { href, useRoute } from "../route";
import { signOut } from "../session/session";
import { useUser } from "../session/user";
import { Empty, IconButton } from "../ui";
import { Boundary } from "./Boundary";
import { Logo } from "./Logo";
import "./shell.css";
import { ThemeSwitch } from "./ThemeSwitch";

function Connection(): ReactNode {
  const { status, error } = useConnection();
  const [tone, text] =
    status === "connected"
      ? ["good", "Connected"]
      : status === "reconnecting"
        ? ["warning", "Reconnecting…"]
        : ["neutral", "Connecting…"];
  return (
    <span role="status" aria-label="Connection" data-tone={tone} title={error?.message ?? location.host}>
      <span className="dot" />
      {text}
    </span>
  );
}

export function Shell(): ReactNode {
  const [path = "query"] = useRoute().path;
  const page = PAGES.find((each) => each.path === path);
  const user = useUser();
  useEffect(() => {
    document.title = `${page?.title ?? "No such page"} · Tidewatch`;
  }, [page]);

  return (
    <div className="shell">
      <header className="shell-brand">
        <Logo size={22} />
        Tidewatch
      </header>
      <nav className="shell-nav" aria-label="Pages">
        {PAGES.map(({ path, title, icon: Icon }) => (
          <a key={path} href={href([path])} aria-current={path === page?.path ? "page" : undefined}>
            <Icon aria-hidden />
            {title}
          </a>
        ))}
      </nav>
      <main key={path}>
        <Boundary>{page ? <page.component /> : <Empty icon={Compass} title="There is no such page" />}</Boundary>
      </main>
      <aside className="shell-account" aria-label="Account">
        <div className="shell-user">
          <strong>{user}</strong>
          <Connection />
        </div>
        <ThemeSwitch />
        <IconButton icon={LogOut} label="Sign out" onClick={signOut} />
      </aside>
    </div>
  );
}
