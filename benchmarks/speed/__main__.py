from benchmarks.sections import run
from benchmarks.speed import (
    commands,
    concurrency,
    footprint,
    in_process,
    large_store,
    latency,
    protocols,
    screening,
    second_opinion,
    store_size,
    throughput,
    waiting,
)

run(
    {
        "in-process": in_process.in_process,
        "score": commands.score,
        "bootstrap": commands.bootstrap,
        "throughput": throughput.throughput,
        "throughput-in-raids": lambda: throughput.throughput(all_at_once=True),
        "scaling": throughput.scaling,
        "distant": waiting.distant,
        "frozen": waiting.frozen,
        "forget": waiting.forget,
        "latency": latency.latency,
        "protocols": protocols.protocols,
        "concurrency": concurrency.concurrency,
        "large-store": large_store.large_store,
        "commands": store_size.commands,
        "pages": store_size.pages,
        "footprint": footprint.footprint,
        "rules": screening.rules,
        "raids": screening.raids,
        "communities": screening.communities,
        "second-opinion": second_opinion.second_opinion,
        "second-opinion-backlog": second_opinion.backlog,
        "encoding": second_opinion.encoding,
    }
)
