"""Every learner, by the name that it has in settings, verdicts and metrics.

The first that is enabled leads the mix. Classes are named and not imported, so that reading the
settings loads no compiler.
"""

LEARNERS = {
    "logistic": "streamer.models.logistic:Logistic",
    "naive_bayes": "streamer.models.naive_bayes:NaiveBayes",
    "hoeffding_tree": "streamer.models.hoeffding_tree:HoeffdingTree",
    "adwin_bagging": "streamer.models.adwin_bagging:AdwinBagging",
}

# The second opinion's name. It is no learner of the hashed features, and reads only some messages.
PRETRAINED = "pretrained"
