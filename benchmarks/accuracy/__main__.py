from benchmarks.accuracy import (
    ablation,
    audits,
    bias,
    blocking,
    corrections,
    disguise,
    drift,
    second_opinion,
    senders,
    starting,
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
        "spam-starter": starting.spam_starter,
        "abuse-starter": starting.abuse_starter,
        "giving-way": starting.giving_way,
        "silence": starting.silence,
        "teaching": starting.teaching,
        "second-opinion": second_opinion.second_opinion,
        "second-opinion-bias": bias.bias_with_toxic_bert,
        "second-opinion-tasks": second_opinion.task_kinds,
        "ablation": ablation.ablation,
    }
)
