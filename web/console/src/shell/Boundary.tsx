import { Component, type ReactNode } from "react";
import { ErrorNotice, Page } from "../ui";

interface State {
  failure?: { error: unknown };
}

/** Keeps the navigation alive when a page throws. */
export class Boundary extends Component<{ children: ReactNode }, State> {
  override state: State = {};

  static getDerivedStateFromError(error: unknown): State {
    return { failure: { error } };
  }

  override render(): ReactNode {
    if (!this.state.failure) return this.props.children;
    return (
      <Page title="This page failed">
        <ErrorNotice error={this.state.failure.error} />
      </Page>
    );
  }
}
