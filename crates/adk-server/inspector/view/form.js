// A form for a JSON value, made from its schema: a call's arguments, an answer, or a reason.

import { isObject, parse } from "../state/json.js";
import { Component, h } from "../vendor/preact.js";
import { answer, give } from "./answers.js";
import { el, isTouch, problem } from "./dom.js";
import { focusAtOnce } from "./focus.js";
import { revealed } from "./text.js";

/** @import { Schema } from "../types.js" */
/** @import { Child } from "../vendor/preact.js" */

/**
 * @typedef {object} Props
 * @property {Schema} schema
 * @property {unknown} [value] What the form starts with.
 * @property {string} label The name of a value that has no fields.
 * @property {string} verb What the button that sends it says.
 * @property {Child} [beside] The button next to that.
 * @property {boolean} [takesFocus]
 * @property {(value: unknown) => unknown} submit
 */

/** One value of the form, as text. */
class Field {
  /**
   * @param {string} name @param {Schema} schema @param {unknown} given @param {boolean} isRequired
   */
  constructor(name, schema, given, isRequired) {
    const [type, ...otherTypes] = [schema.type ?? []].flat().filter((it) => it !== "null");
    const options =
      schema.enum ?? (type === "boolean" && otherTypes.length === 0 ? [true, false] : undefined);
    this.name = name;
    this.schema = schema;
    this.given = given;
    this.isRequired = isRequired;
    this.options = options;
    this.isText =
      !options && (typeof given === "string" || (type === "string" && otherTypes.length === 0));
    this.hint = this.isText ? "" : type === "number" || type === "integer" ? "A number" : "JSON";
    this.first = this.isText
      ? `${given ?? ""}`
      : (JSON.stringify(given, null, options ? 0 : 2) ?? "");
    this.text = this.first;
  }

  /** Returns nothing for an optional value that is left empty. */
  read() {
    // A text box would change the line ends of what nobody touched.
    if (this.text === this.first && this.given !== undefined) return this.given;
    if (this.text === "" && !this.isRequired) return undefined;
    if (this.isText) return this.text;
    try {
      return parse(this.text);
    } catch {
      const wanted = this.options
        ? "needs a choice"
        : this.hint === "JSON"
          ? "is not valid JSON"
          : "needs a number";
      throw new Error(`${this.name} ${wanted}.`);
    }
  }
}

/** @extends {Component<Props>} */
class Form extends Component {
  problem = "";

  /** @param {Props} props */
  constructor(props) {
    super(props);
    const { schema, value, label } = props;
    const given = new Map(Object.entries(isObject(value) ? value : {}));
    const known = new Map(Object.entries(schema.properties ?? {}));
    const names = [...new Set([...given.keys(), ...known.keys()])];
    const field = (/** @type {string} */ name) => {
      const its = known.get(name) ?? {};
      const first = value === undefined ? its.default : given.get(name);
      return new Field(name, its, first, schema.required?.includes(name) ?? false);
    };
    this.hasFields = names.length > 0;
    this.fields = this.hasFields ? names.map(field) : [new Field(label, schema, value, true)];
  }

  submit = () => {
    try {
      const entries = this.fields.map((field) => /** @type {const} */ ([field.name, field.read()]));
      this.props.submit(this.hasFields ? Object.fromEntries(entries) : entries[0]?.[1]);
    } catch (error) {
      this.problem = error instanceof Error ? error.message : `${error}`;
      this.forceUpdate();
    }
  };

  /** Enter sends a lone line of text, as it sends a message. @param {KeyboardEvent} event */
  pressed = (event) => {
    const isLine = !this.hasFields && this.fields[0]?.isText && !event.shiftKey && !isTouch();
    if (event.key !== "Enter" || event.isComposing || !(isLine || event.ctrlKey || event.metaKey)) {
      return;
    }
    event.preventDefault();
    if (!event.repeat) give(this.submit);
  };

  /** @param {Field} field @param {number} index */
  #input(field, index) {
    const { name, options, schema, text, hint, isText, isRequired } = field;
    const props = {
      name,
      value: text,
      ref: this.props.takesFocus && index === 0 ? focusAtOnce : undefined,
      onKeyDown: this.pressed,
      onInput: (/** @type {{ currentTarget: HTMLInputElement }} */ { currentTarget }) => {
        [field.text, this.problem] = [currentTarget.value, ""];
        this.forceUpdate();
      },
    };
    const choices = options?.map((it) =>
      el("option", { value: JSON.stringify(it) }, optionLabel(it)),
    );
    const placeholder = [hint, !isRequired && "optional"].filter(Boolean).join(", ");
    return el(
      `label.${this.hasFields ? "field" : "lone"}`,
      el("span.label", revealed(schema.title ?? name)),
      el(
        "span.value",
        choices
          ? el(
              "select",
              { ...props, onChange: props.onInput },
              el("option", { value: "" }, isRequired ? "Choose" : "None"),
              choices,
            )
          : el(`textarea.${isText && name !== "code" ? "" : "mono"}`, {
              ...props,
              rows: text.split("\n", 10).length,
              placeholder,
              dir: "auto",
            }),
        !!schema.description && el("span.quiet", schema.description.slice(0, 300)),
      ),
    );
  }

  render() {
    return el(
      "div.form",
      this.fields.map((field, index) => this.#input(field, index)),
      problem(this.problem),
      el(
        "div.actions",
        el("div.pair", this.props.beside, answer("submit.primary", this.props.verb, this.submit)),
      ),
    );
  }
}

/** @param {unknown} option */
export function optionLabel(option) {
  if (typeof option === "boolean") return option ? "Yes" : "No";
  return revealed(typeof option === "string" ? option : JSON.stringify(option));
}

/** @param {Props} props */
export function form(props) {
  return h(Form, { key: props.verb, ...props });
}
