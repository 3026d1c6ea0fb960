"""`kentroid text`."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kentroid.cli.estimator_options import POSITIVE
from kentroid.cli.messages import plain_messages, printable
from kentroid.cli.output_options import json_option, lang_option, out_folder_option
from kentroid.cli.resource_options import threads_option
from kentroid.cli.table_options import show_facts, table_options

if TYPE_CHECKING:
    from kentroid.jobs.texts.cluster_file import TextSummary

SHOWN_KEYWORDS = 6


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME",
    help="A table's column of texts; by default the wordiest. Repeat it to join several.",
)
@click.option("-k", type=POSITIVE, metavar="K", help="Number of topics; by default it is chosen.")
@out_folder_option
@click.option("--embedding", metavar="MODEL", help="A sentence model: a Hugging Face name, or a folder.")
@click.option("--stop-words", default="", metavar="A,B", help="More words to leave out.")
@click.option("--lines", is_flag=True, help="Read DATA as one text on each line, whatever its name.")
@lang_option
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seed for the random choices."
)
@threads_option
@click.option("--xlsx", is_flag=True, help="Also write labels.xlsx.")
@click.option("--force", is_flag=True, help="Replace earlier results in DIR.")
@json_option
@table_options
def text(as_json: bool, stop_words: str, **options: Any) -> None:
    """Group texts by topic, in English, Chinese or other languages.

    DATA is a table, a .txt file with a text on each line, or a folder with a text in each file. DIR gets
    labels.csv, clusters.csv, report.html, and model.npz for `kentroid predict`.
    """
    with plain_messages():
        from kentroid.jobs.texts.cluster_file import TextRequest, cluster_text_file

        summary = cluster_text_file(TextRequest(stop_words=re.findall(r"[^,，、\s]+", stop_words), **options))
        show_facts(summary.facts, options["lang"])
        if as_json:
            _show_json(summary)
        else:
            _show(summary, options["lang"])


def _show(summary: "TextSummary", lang: str) -> None:
    from kentroid.jobs.texts.report import PAGE

    found, say = summary.topics, PAGE.wording(lang)
    lines = [
        say("headline", count=len(found.topics), texts=found.clustered),
        "",
        say("table_head"),
    ]
    for cluster, topic in enumerate(found.topics):
        lines.append(f"{cluster:7} {topic.size:8,}  {', '.join(topic.keywords[:SHOWN_KEYWORDS])}")
    lines.append("")
    if found.columns:
        lines.append(say("columns", count=len(found.columns), names=say.listed(found.columns)))
    if found.evidence in ("weak", "none"):
        lines.append(say(f"k_{found.evidence}"))
    lines += [say(key, count=n) for key, n in (("empty", found.empty), ("unrelated", found.unrelated)) if n]
    lines.append(say("wrote", files=", ".join(map(str, summary.files))))
    click.echo("\n".join(map(printable, lines)))


def _show_json(summary: "TextSummary") -> None:
    found = summary.topics
    record = {
        "k": len(found.topics),
        "evidence": found.evidence,
        "texts": found.texts,
        "empty": found.empty,
        "unrelated": found.unrelated,
        "columns": found.columns,
        "sizes": [topic.size for topic in found.topics],
        "keywords": [topic.keywords for topic in found.topics],
        "files": list(map(str, summary.files)),
    }
    click.echo(json.dumps(record))
