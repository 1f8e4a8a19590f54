"""Ways to look at the page in a browser."""

from urllib.parse import urlencode

# How many of the chart's pixels have exactly the colour of one of its lines.
PIXELS = """name => {
  const canvas = document.querySelector("#chart canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  const wanted = [1, 3, 5].map(at => parseInt(hex.slice(at, at + 2), 16));
  let found = 0;
  for (let i = 0; i < data.length; i += 4) found += wanted.every((v, j) => data[i + j] === v);
  return found;
}"""


# The text of whatever is too large for its box.
# A space may hang over the end of a line by a few pixels, as in right-to-left text in Firefox.
CUT_TEXT = """() => [...document.querySelectorAll("main *:not(.unseen, #chart, select)")]
  .filter(one => getComputedStyle(one).overflow !== "visible" && one.textContent)
  .filter(one => one.scrollWidth > one.clientWidth + 4 || one.scrollHeight > one.clientHeight + 4)
  .map(one => one.textContent)"""


def visit(page, server, question_id, **choices):
    page.goto(f"{server.url}#{urlencode({'question': question_id} | choices)}")


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")
