// Shows a model's Markdown. The parser's tokens become elements, and no HTML is ever made of them.

import { parseOrKeep } from "../state/json.js";
import MarkdownIt from "../vendor/markdown-it.js";
import { Component, h } from "../vendor/preact.js";
import { el } from "./dom.js";
import { attachment, isPicture } from "./files.js";
import { WHOLE, block, data } from "./text.js";

/** @import { Follower } from "../state/follower.js" */
/** @import { Token } from "../vendor/markdown-it.js" */
/** @import { Child } from "../vendor/preact.js" */

/** A longer text is shown as it is written. */
const MAX_CHARS = 200_000;
/** Drawing recurses, and emphasis can be nested without end. */
const MAX_DEPTH = 40;

const parser = new MarkdownIt({ html: false, linkify: true });
// Otherwise the name of a file such as `setup.py` would pass for an address.
parser.linkify.set({ fuzzyLink: false });

/** @typedef {{ text: string, session: Follower, seq: number }} Props */

/** @extends {Component<Props>} */
class Markdown extends Component {
  /** @param {Props} next */
  shouldComponentUpdate(next) {
    return next.text !== this.props.text;
  }

  render() {
    const { text } = this.props;
    // A typed answer is JSON, whose stars and backslashes are no Markdown.
    const value = /^\s*[[{]/.test(text) && parseOrKeep(text);
    if (typeof value === "object") return data(value, WHOLE);
    return el(
      "div.prose",
      text.length > MAX_CHARS ? block(text, "words", WHOLE) : this.#tree(parser.parse(text, {})),
    );
  }

  /** @param {Token[]} tokens @returns {Child[]} */
  #tree(tokens) {
    /** @type {{ token: Token, siblings: Child[] }[]} */
    const open = [];
    /** @type {Child[]} */
    let children = [];
    for (const token of tokens) {
      if (token.nesting === 1) {
        open.push({ token, siblings: children });
        children = [];
      } else if (token.nesting === 0) {
        children.push(this.#leaf(token));
      } else {
        const parent = open.pop();
        if (open.length > MAX_DEPTH) for (const child of children) parent?.siblings.push(child);
        else parent?.siblings.push(this.#element(parent.token, children));
        children = parent?.siblings ?? children;
      }
    }
    return children;
  }

  /** @param {Token} token @param {Child[]} children */
  #element(token, children) {
    switch (token.type) {
      case "link_open":
        return this.#link(`${token.attrGet("href")}`, children, false);
      // The first level is the page's own.
      case "heading_open":
        return el(token.tag === "h1" ? "h2.first" : token.tag, { dir: "auto" }, children);
      case "table_open":
        return el("div.table", { tabindex: 0 }, el("table", children));
      case "th_open":
      case "td_open":
        return el(
          `${token.tag}.${`${token.attrGet("style") ?? ""}`.replace("text-align:", "")}`,
          children,
        );
      case "ordered_list_open":
        return el("ol", { dir: "auto", start: token.attrGet("start") ?? 1 }, children);
      case "paragraph_open":
      case "bullet_list_open":
        return token.hidden ? children : el(token.tag, { dir: "auto" }, children);
      default:
        return el(token.tag, children);
    }
  }

  /** @param {Token} token @returns {Child} */
  #leaf(token) {
    switch (token.type) {
      case "inline":
        return this.#tree(token.children ?? []);
      case "fence":
      case "code_block":
        return block(
          token.content,
          /^(py|json)/i.test(token.info.trim()) ? "code" : "plain",
          WHOLE,
        );
      case "code_inline":
        return el("code", token.content);
      case "softbreak":
      case "hardbreak":
      case "hr":
        return el(token.tag);
      case "image":
        return this.#link(`${token.attrGet("src")}`, token.content || "A picture", true);
      default:
        return token.content;
    }
  }

  /**
   * A link leads to the web, or downloads a file of the session. A picture from elsewhere is only a
   * link, since to load it would send whatever a model put into its address.
   * @param {string} href @param {Child} label @param {boolean} isImage
   */
  #link(href, label, isImage) {
    if (/^(https?:\/\/|mailto:)/i.test(href)) {
      return el("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label);
    }
    const { session, seq } = this.props;
    const [path, files] = [
      `/${parser.normalizeLinkText(href)}`,
      [...session.log.files(seq).values()],
    ];
    // Models put a folder or a scheme of their own before the name.
    const named = files.filter(
      ({ name }) => path.endsWith(`/${name}`) || path.endsWith(`:${name}`),
    );
    const [file] = named.sort((a, b) => b.name.length - a.name.length);
    if (!file) return el("span", { title: href }, label);
    const showsPicture = isImage && isPicture(file);
    return attachment({
      session: session.path,
      file,
      showsPicture,
      label: isImage ? undefined : label,
    });
  }
}

/**
 * @param {string} text
 * @param {Follower} session
 * @param {number} seq Links name the files as of this position.
 */
export function markdown(text, session, seq = Infinity) {
  return h(Markdown, { text, session, seq });
}
