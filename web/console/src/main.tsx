// First, so that a page's own styles come after them.
import "./styles/tokens.css";
import "./styles/base.css";
import "./ui/controls.css";
import "./ui/layout.css";
import { type ReactNode, StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { TidewatchProvider } from "tidewatch/react";
import { startSession, useSession } from "./session/session";
import { SignIn } from "./session/SignIn";
import { UserContext } from "./session/user";
import { Shell } from "./shell/Shell";

function Console(): ReactNode {
  const session = useSession();
  if (session.status === "starting") return null;
  if (session.status === "out") return <SignIn reason={session.reason} />;
  return (
    <TidewatchProvider client={session.client}>
      <UserContext value={session.user}>
        <Shell key={session.user} />
      </UserContext>
    </TidewatchProvider>
  );
}

startSession();
createRoot(document.getElementById("root") ?? document.body).render(
  <StrictMode>
    <Console />
  </StrictMode>,
);
