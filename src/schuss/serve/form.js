// Builds the form from /openapi.json. Names and values only ever enter the page as text.
"use strict";

const COVERAGE = 0.9, REASONS = 3, MOST_CLASSES = 8;
const part = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const number = (value, style) => value.toLocaleString("en", { maximumSignificantDigits: 4, ...style });

let version = null, offersInterval = false, inputs = new Map();

async function call(path, body) {
  const token = part("token").value.trim();
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
    body: JSON.stringify(body),
  });
  part("unlock").hidden = response.status !== 401;
  return { ok: response.ok, ...(await response.json()) };
}

function showError(message, column) {
  part("error").textContent = message.replace(/^rows\[0\]: /, "");
  part("error").hidden = false;
  part("answer").hidden = true;
  inputs.get(column)?.setAttribute("aria-invalid", "true");
  inputs.get(column)?.focus();
}

async function buildForm() {
  const api = await call("openapi.json");
  if (!api.ok) {
    if (part("token").value) showError("That is not the server's token.");
    return;
  }
  if (api.info.version === version) return;
  const { Row, PredictRequest } = api.components.schemas, typed = inputs;
  version = api.info.version;
  offersInterval = "interval" in PredictRequest.properties;
  document.title = part("title").textContent = `Predict ${api.info.title}`;
  part("about").textContent = `Model ${version}: ${api.info.summary}.`;
  inputs = new Map();
  part("fields").replaceChildren(...Row.required.map((name, place) => {
    const { examples } = Row.properties[name];
    const input = make("input", { value: typed.get(name)?.value ?? examples[0] ?? "" });
    const label = make("label", { textContent: name });
    inputs.set(name, input);
    input.dataset.type = Row.properties[name].type[0];
    label.append(input);
    if (examples.length > 1) {
      const list = make("datalist", { id: `levels-${place}` });
      list.append(...examples.map((value) => make("option", { value })));
      input.setAttribute("list", list.id);
      label.append(list);
    }
    return label;
  }));
  part("row").hidden = false;
}

// 1.234 is sent as a number: as text it could be read with a thousands separator.
function valueOf(input) {
  const text = input.value.trim();
  return input.dataset.type === "number" && /^-?\d+\.\d+$/.test(text) ? Number(text) : text || null;
}

function fillTable(id, caption, lines) {
  const table = part(id);
  table.replaceChildren();
  if (lines.length) table.createCaption().textContent = caption;
  for (const cells of lines) {
    table.insertRow().append(...cells.map((textContent) => make("td", { textContent })));
  }
}

function showAnswer({ predictions: [prediction], classes = [], probabilities, intervals, reasons }) {
  const amount = (value) => number(value, { maximumSignificantDigits: 6 });
  part("prediction").textContent = classes.length ? prediction : amount(prediction);
  part("interval").textContent = intervals
    ? `${100 * COVERAGE}% interval: ${intervals[0].map(amount).join(" to ")}` : "";
  const likeliest = classes.map((label, place) => [label, probabilities[0][place]])
    .sort((a, b) => b[1] - a[1]).slice(0, MOST_CLASSES);
  fillTable("probabilities", "Probabilities",
    likeliest.map(([label, share]) => [label, `${(100 * share).toFixed(1)}%`]));
  fillTable("reasons", classes.length ? "Main reasons, in log-odds" : "Main reasons",
    (reasons?.[0] ?? []).map(({ column, value, effect }) =>
      [`${column} = ${value}`, number(effect, { signDisplay: "always" })]));
  part("answer").hidden = false;
  part("answer").scrollIntoView({ block: "nearest" });
}

async function predict() {
  await buildForm(); // the model may have been replaced
  inputs.forEach((input) => input.removeAttribute("aria-invalid"));
  const rows = [Object.fromEntries([...inputs].map(([name, input]) => [name, valueOf(input)]))];
  let answer = await call("predict", { rows, reasons: REASONS, ...(offersInterval && { interval: COVERAGE }) });
  // A model with few held-out rows has no such interval, but can still predict.
  if (!answer.ok && answer.index === null) answer = await call("predict", { rows });
  if (answer.ok) showAnswer(answer);
  else showError(answer.detail, answer.column);
}

function attempt(work, event) {
  event?.preventDefault();
  part("error").hidden = true;
  work().catch((error) => showError(`The request failed: ${error.message}`));
}

part("unlock").addEventListener("submit", (event) => attempt(buildForm, event));
part("row").addEventListener("submit", (event) => attempt(predict, event));
attempt(buildForm);
