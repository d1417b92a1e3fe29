"""A page as Chromium lays it out and prints it."""

import html
import json
import re
import shutil
import subprocess

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
WIDE_FONT = "<style>body{font-family:'DejaVu Sans',Verdana!important;letter-spacing:.04em}</style>"
# Every piece of text, and every picture, that is not wholly inside the page and its own boxes.
_MEASURE = """
function measure(frame) {
  const page = frame.contentDocument, cut = [], range = page.createRange();
  const nodes = page.createTreeWalker(page.body, NodeFilter.SHOW_TEXT);
  const check = (box, parent, name) => {
    for (let around = parent; around; around = around.parentElement) {
      const edge = around.getBoundingClientRect();
      const inline = frame.contentWindow.getComputedStyle(around).display == "inline";
      if (box.width && !inline && (box.right > edge.right + 1 || box.left < edge.left - 1))
        return cut.push(name.trim().slice(0, 60));
    }
  };
  while (nodes.nextNode()) {
    if (!nodes.currentNode.data.trim()) continue;
    range.selectNodeContents(nodes.currentNode);
    check(range.getBoundingClientRect(), nodes.currentNode.parentElement, nodes.currentNode.data);
  }
  for (const image of page.images) {
    check(image.getBoundingClientRect(), image.parentElement, image.alt);
    if (!image.naturalWidth) cut.push("not drawn: " + image.alt);
  }
  const verdict = page.querySelector(".trust h2").getBoundingClientRect().bottom;
  return {cut, verdict, width: page.documentElement.scrollWidth};
}
onload = () => document.body.textContent =
  JSON.stringify([...document.querySelectorAll("iframe")].map(measure));
"""


def chromium(page, folder, *options):
    (folder / "page.html").write_text(page, encoding="utf-8")
    quiet = "--no-first-run", "--disable-background-networking", "--disable-component-update"
    # Chromium's sandbox refuses to start as root, which is how containers run.
    command = [CHROMIUM, "--headless", "--no-sandbox", "--disable-gpu", "--hide-scrollbars", *quiet]
    command += [f"--user-data-dir={folder / 'profile'}", *options, (folder / "page.html").as_uri()]
    return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()


def with_wide_font(page):
    return page.replace("</head>", f"{WIDE_FONT}</head>")


def laid_out(pages, folder):
    """For each (page, width in pixels): what is cut, the width taken, the verdict's lower edge."""
    frames = "".join(
        f'<iframe style="width:{width}px;height:800px;border:0" srcdoc="{html.escape(page)}">'
        "</iframe>"
        for page, width in pages
    )
    host = f'<!doctype html><meta charset="utf-8"><script>{_MEASURE}</script>{frames}'
    dumped = chromium(host, folder, "--dump-dom")
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dumped, re.DOTALL)[1]))


def printed(page, folder):
    """The text on the printed sheets."""
    chromium(page, folder, "--no-pdf-header-footer", f"--print-to-pdf={folder / 'page.pdf'}")
    return subprocess.check_output(["pdftotext", "-raw", folder / "page.pdf", "-"]).decode()
