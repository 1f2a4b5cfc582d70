from benchmarks.accuracy import (
    ablation,
    audits,
    bias,
    blocking,
    corrections,
    disguise,
    drift,
    senders,
    streams,
    tasks,
)
from benchmarks.sections import run

run(
    {
        "streams": streams.streams,
        "peers": streams.peers,
        "bias": bias.bias,
        "reference": bias.reference_share,
        "corrections": corrections.corrections,
        "campaigns": corrections.campaigns,
        "audits": audits.audits,
        "earning": blocking.earning,
        "careless": blocking.careless,
        "disguise": disguise.disguise,
        "drift": drift.dense_streams,
        "text-drift": drift.text_streams,
        "senders": senders.senders,
        "tasks": tasks.tasks,
        "ablation": ablation.ablation,
    }
)
