"""Makes a real model's segments fail."""

from dataclasses import replace

from tts.engine.scheduler import Scheduler


def fail_segments(monkeypatch, word, fault, times):
    """Cap or silence the first `times` seeds of each segment that contains `word`. Return the seeds that were tried."""
    seeds, record = [], Scheduler.postprocess

    def faulty(scheduler, sequence, output, now):
        segment = sequence.segment
        if word in segment.sentence.spoken:
            if segment.seed not in seeds:
                seeds.append(segment.seed)
            if seeds.index(segment.seed) < times:
                change = {"capped": output.last} if fault == "capped" else {"samples": output.samples * 1e-4}
                output = replace(output, **change)
        record(scheduler, sequence, output, now)

    monkeypatch.setattr(Scheduler, "postprocess", faulty)
    return seeds
