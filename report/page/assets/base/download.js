// Saving a table or a picture as a file.

import { element } from "page/base/dom.js";
import { isNumeral } from "page/base/format.js";

export const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

export function download(name, ending, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: `${name.replace(/[^\p{L}\p{N}_-]+/gu, "-").slice(0, 100)}.${ending}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A spreadsheet would run a text that starts like a formula, so such a text gets an apostrophe first. */
function csvCell(value) {
  const text = String(value ?? "");
  const safe = /^(\s*[=+\-@]|[\t\r\n])/.test(text) && !isNumeral(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

export function downloadCsv(name, rows) {
  const lines = rows.map((row) => `${row.map(csvCell).join(",")}\r\n`);
  download(name, "csv", new Blob(["\ufeff", ...lines], { type: "text/csv" })); // the mark tells Excel that it is UTF-8
}
