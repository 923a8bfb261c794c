"""`gemmlab run`: its options, and the config's keys."""

import json


def test_every_config_key(gemmlab, project, results):
    table = "elsewhere/bench-1.a/results.csv"
    gemmlab("run table --configfile every_key.yaml --retry --cores 1 --config rounds=3")
    rows = results(table)
    columns = ["experiment", "operation", "kernel", "scope", "dtype", "m", "n", "k", "params"]
    assert [",".join(row[column] for column in columns) for row in rows] == [
        "shapes,matmul,tiles,device,float32,8,8,8,HEIGHT=8",
        "shapes,matmul,tiles,device,float32,3,4,5,HEIGHT=8",
        "shapes,matmul,tiles,device,float32,6,7,8,HEIGHT=8",
        "swept,add,gpu_naive,device,float64,9,2,,MB=16 NB=8 align=64",
        "swept,add,gpu_naive,device,float64,9,2,,MB=32 NB=8 align=64",
        "swept,add,gpu_cupy,device,float64,9,2,,align=64",
        "generated,matmul,gpu_naive,device,int32,4,4,4,",
        "read_alike,matmul,from_host,host,float32,3,3,2,",
        "read_apart,matmul,tiles,device,float32,2,2,2,HEIGHT=8",
    ]
    assert {(row["machine"], row["device"], row["status"], row["rounds"]) for row in rows} == {
        ("bench-1.a", "gpu", "skipped", "3")
    }
    manifest = json.loads((project / table).with_name("run.json").read_text())
    assert manifest["config"]["cluster"] == {"gpu_type": "h100", "constraint": "avx512", "exclusive": False}


def test_a_preset_is_planned_for_a_cluster(gemmlab, project):
    with (project / "config/config.yaml").open("a") as config:
        config.write("preset: smoke\nmachine: node\ndevices: [cpu]\ncluster: {partition: short}\n")
    done = gemmlab("run --preset deepbench --workflow-profile slurm --dry-run")
    assert "results/node/measurements/deepbench_cpu/" in done.stdout + done.stderr
    assert "slurm_partition=short" in done.stdout + done.stderr


def test_a_mistake_in_the_config_exits_with_2(gemmlab, project):
    (project / "config/config.yaml").write_text("rounds: [1\n")
    assert "config.yaml" in gemmlab("run", status=2).stderr
    assert not (project / "results").exists()
