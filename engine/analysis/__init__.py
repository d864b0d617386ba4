"""Questions put to a trained model: answers, scores, traces, probes and failures."""
