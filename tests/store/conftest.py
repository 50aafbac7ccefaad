import pytest

from jaxbandit.jobs.tasks import Task


@pytest.fixture
def played(monkeypatch):
    """The blocks that are played, once for each cell."""
    blocks, play = [], Task.play

    def noted(task, *arguments):
        blocks.extend(list(task.blocks) * len(task.actions))
        return play(task, *arguments)

    monkeypatch.setattr(Task, "play", noted)
    return blocks
