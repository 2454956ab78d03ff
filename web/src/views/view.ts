import type { Page } from "../data";
import type { Child } from "../dom";

/** A tab of the page. It is drawn anew whenever the URL's fragment changes. */
export interface View {
  id: string;
  title: string;
  hasData: (page: Page) => unknown;
  draw: (page: Page) => Child;
}
