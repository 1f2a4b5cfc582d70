from bootstrap.backtest.proposal import Setup
from bootstrap.backtest.replay import Replay
from streamer.quality.evidence import Evidence
from streamer.settings import PolicySettings
from tests.batch.test_backtest import SEEDS, TRAFFIC, label_traffic, tried
from tests.store.rig import SMALL, digests
from tests.store.test_copying import rows_of


def test_it_changes_nothing_and_learns_what_the_service_would(rig):
    rig.seed(SEEDS)
    label_traffic(rig, TRAFFIC[:150], audit=True)
    rig.label(TRAFFIC[0]["id"], "spam" if TRAFFIC[0]["label"] == "ham" else "ham")
    rig.label("only counted", "spam", text="buy this", learn=False)
    rig.label("a machine's", "spam", text="buy that", automatic=True)
    rig.undo(id=TRAFFIC[1]["id"])
    before, files = rows_of(rig.store), set(rig.settings.state.rglob("*"))
    assert tried(rig, "model.loss=hinge").bases.keys() == {"audits", "feedback", "seed"}
    assert (rows_of(rig.store), set(rig.settings.state.rglob("*"))) == (before, files)
    setup = Setup(SMALL.model_copy(update={"loss": "hinge"}), PolicySettings())
    setups = [(setup, Evidence([], setup.policy, 0))] * 2
    replay = Replay(rig.store, rig.store.head(), setups, None, lambda _: None)
    replay.feedback()
    rig.store.configure(None, setup.model, rig.now)
    assert digests(replay._contenders[0].model) == rig.learnt()
