import pytest


@pytest.fixture
def fork(world):
    world.torchvision.add("release/0.27", files={"version.txt": "0.27.0a0"})
    world.torchaudio.add("release/2.11.0.3", files={"version.txt": "2.11.0.3"})
    pins = [("torchvision", "release/0.27"), ("torchaudio", "release/2.11.0.3")]
    lines = [f"ubuntu|pytorch|apex|master|{'f' * 40}|https://github.com/ROCm/apex"]
    for name, ref in pins:
        origin = f"https://github.com/ROCm/{name}"
        lines.append(f"ubuntu|pytorch|{name}|{ref}|{getattr(world, name).commit(ref)}|{origin}")
    world.torch.add("v2.6.0", "release/2.11")
    world.torch.add("release/2.12", files={"version.txt": "2.12.1a0", "related_commits": "\n".join(lines)})
    return {name: getattr(world, name).commit(ref) for name, ref in pins}


@pytest.mark.parametrize("arguments", [(), ("--torch", "2.12"), ("--torch", "release/2.12")])
def test_amds_fork_is_recognised_and_paired_by_its_related_commits(world, fork, plan, arguments):
    world.torchvision.add("release/0.27", "v0.27.1")  # the pin holds, though the branch has moved on
    [build] = plan(*arguments)
    assert build["versions"] == {"torch": "2.12.1", "torchvision": "0.27.0", "torchaudio": "2.11.0.3"}
    assert build["commits"] == {"torch": world.torch.commit("release/2.12"), **fork}


def test_a_remote_fork_is_read_without_a_clone(world, fork, plan):
    world.torch.git("config", "uploadpack.allowFilter", "true")
    world.configure(upstream={"torch": world.torch.path.as_uri()})
    assert plan()[0]["commits"]["torchaudio"] == fork["torchaudio"]


def test_the_config_can_say_that_it_is_no_fork(world, fork, plan):
    world.configure(upstream={"fork": False})
    assert plan()[0]["versions"]["torch"] == "2.6.0"


def test_a_broken_related_commits_is_a_fault(world, plan):
    world.torch.add(
        "release/2.12", files={"version.txt": "2.12.0", "related_commits": "x|y|torchvision|b|1|ext::sh"}
    )
    assert "no usable line for torchvision" in plan(code=3)[0]["reason"]
