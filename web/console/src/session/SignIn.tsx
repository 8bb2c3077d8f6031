import { type ReactNode, useEffect, useState } from "react";
import { Logo } from "../shell/Logo";
import { Button, ErrorNotice, Field, Input, Notice, Segmented, useAction } from "../ui";
import { signInWithPassword, signInWithToken } from "./session";
import "./sign-in.css";

const WAYS = [
  { value: "password", label: "Password" },
  { value: "token", label: "Token" },
] as const;

export function SignIn({ reason }: { reason: string | undefined }): ReactNode {
  const [way, setWay] = useState<"password" | "token">("password");
  const signIn = useAction(async (form: FormData) => {
    const text = (name: string): string => form.get(name) as string;
    if (way === "token") await signInWithToken(text("token").trim());
    else await signInWithPassword(text("user"), text("password"));
  });
  useEffect(() => {
    document.title = "Sign in · Tidewatch";
  }, []);

  return (
    <main className="sign-in">
      <header>
        <Logo size={40} />
        <h1>Sign in to Tidewatch</h1>
        <p className="muted">{location.host}</p>
      </header>
      <form
        className="panel"
        onSubmit={(event) => {
          event.preventDefault();
          signIn.run(new FormData(event.currentTarget));
        }}
      >
        <Segmented label="Sign in with" options={WAYS} value={way} onChange={setWay} />
        {way === "password" ? (
          <>
            <Field label="User">
              <Input name="user" defaultValue="admin" autoComplete="username" required />
            </Field>
            <Field label="Password">
              <Input name="password" type="password" autoComplete="current-password" required autoFocus />
            </Field>
          </>
        ) : (
          <Field label="Token" hint="A JWT, or a token that this server issued.">
            <Input name="token" type="password" required />
          </Field>
        )}
        {signIn.error === undefined ? (
          reason !== undefined && <Notice tone="warning">{reason}</Notice>
        ) : (
          <ErrorNotice error={signIn.error} />
        )}
        <Button type="submit" variant="primary" disabled={signIn.isPending}>
          Sign in
        </Button>
      </form>
      <p className="muted">
        The server says where its password is kept when it starts. On a terminal it also prints a link that signs you
        in.
      </p>
    </main>
  );
}
