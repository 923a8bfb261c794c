"""config → inputs → measure (a job per experiment × kernel × round) → table → report → verdict

docs/pipeline.md explains the rules, and what makes each run again.
"""

from snakemake.utils import min_version

from gemmlab.pipeline import cluster, session

min_version("9.27")

plan = session.open_plan(workflow)
RUN = plan.folder
COPIES = RUN / ".copies"


def alone(wildcards):
    """Claiming every core is what makes a job run by itself. On a cluster, the scheduler sees to that."""
    return workflow.cores if plan.host else 1


onstart:
    session.start(plan, workflow)


rule all:
    input:
        plan.records.values(),
        plan.roofs.values(),
        plan.table_stamp,
        plan.report_stamp,
        plan.verdict_stamp,


rule inputs:
    """Write a problem's matrix files and references, once for all kernels."""
    output:
        plan.config.results / "inputs/{problem}/seal.json",
    log:
        RUN / "logs/inputs/{problem}.log",
    params:
        inputs=lambda wildcards: plan.inputs[wildcards.problem],
    threads: alone
    resources:
        **cluster.resources(plan, cluster.for_inputs),
    priority: 1
    script:
        "workflow/scripts/inputs.py"


rule measure:
    """Verify and time one kernel on an experiment's shapes and sweep points."""
    input:
        lambda wildcards: plan.missing_inputs(wildcards.job),
        search=lambda wildcards: [ancient(path) for path in plan.searched_in(wildcards.job)],
    output:
        RUN / "measurements/{job}.{version,[0-9a-f-]+}.json",
    log:
        RUN / "logs/{job}.{version}.log",
    params:
        job=lambda wildcards: plan.jobs[wildcards.job],
        host=plan.host,
        in_doubt=lambda wildcards: plan.in_doubt.get(wildcards.job),
    threads: alone
    resources:
        **cluster.resources(plan, cluster.for_measure),
    priority: lambda wildcards: -plan.turns[wildcards.job]
    script:
        "workflow/scripts/measure.py"


rule roofs:
    """Measure a device's best bandwidth and arithmetic, for the roofline figure."""
    output:
        RUN / "roofs/{device}.{version}.json",
    log:
        RUN / "logs/roofs/{device}.{version}.log",
    params:
        host=plan.host,
        threads=plan.config.settings.threads,
    threads: alone
    resources:
        **cluster.resources(plan, cluster.for_roofs),
    script:
        "workflow/scripts/roofs.py"


# Snakemake deletes a job's outputs before it starts. The table and the report must stay until their successors
# are whole, so the output of each of these two rules is a stamp, which seals the files.
rule table:
    """Merge the records. It writes those of the jobs that are skipped whole, which spares each a process."""
    input:
        [plan.records[key] for key in plan.turns],
        plan.roofs.values(),
    output:
        list(plan.skipped),
        stamp=plan.table_stamp,
    params:
        manifest=plan.manifest,
        folder=RUN,
        skipped=plan.skipped,
        host=plan.host,
    localrule: True
    retries: 0
    script:
        "workflow/scripts/table.py"


rule report:
    input:
        rules.table.output,
    output:
        # Copies for `snakemake --report`, which shows only outputs.
        report(COPIES / "report.html", caption="workflow/captions/page.rst", category="Report"),
        report(
            directory(COPIES / "figures"),
            patterns=["{figure}." + plan.config.figures.formats[-1]],
            caption="workflow/captions/figure.rst",
            category="Figures",
        ),
        stamp=plan.report_stamp,
    params:
        folder=RUN,
        copies=COPIES,
        style=plan.config.figures,
    localrule: True
    retries: 0
    script:
        "workflow/scripts/report.py"


rule by_name:
    """Let the table or the page be a target. A rule without a command deletes nothing."""
    input:
        lambda wildcards: plan.report_stamp if wildcards.file == "report.html" else plan.table_stamp,
    output:
        RUN / "{file,results.csv|run.json|report.html}",
    localrule: True


rule verdict:
    """Fail unless the table's job left word that the run passed. It comes last, so that the report is written either way."""
    input:
        rules.report.output.stamp,
    output:
        stamp=plan.verdict_stamp,
    params:
        passed=plan.table_stamp.with_stem("passed"),
    localrule: True
    retries: 0
    shell:
        "test -e {params.passed:q} && cp -- {params.passed:q} {output:q}"
