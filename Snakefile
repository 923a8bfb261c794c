"""config → inputs → measure (a job per experiment × kernel × round) → table → report, paper_files → verdict

docs/pipeline.md explains the rules and what makes each run again, and docs/snakefile.md how to use them from a
Snakefile of your own. That shares the names here, so all but RUN and PAPER start with an underscore.
"""

from gemmlab.pipeline import cluster as _cluster, outputs as _outputs, session as _session

_plan = _session.open_plan(workflow, config)
RUN = _plan.folder
PAPER = _plan.paper_files


def _all_cores(wildcards):
    """On a cluster, the scheduler sees to it that a timed job runs by itself."""
    return workflow.cores if _plan.host else 1


rule all_results:
    input:
        _plan.verdict_stamp,


rule inputs:
    """Write a problem's matrix files and references, once for all kernels."""
    input:
        lambda wildcards: _plan.unless_needed(wildcards.problem),
    output:
        _plan.config.results / "inputs/{problem}/seal.json",
    wildcard_constraints:
        problem="[^/]+",
    log:
        RUN / "logs/inputs/{problem}.log",
    params:
        inputs=lambda wildcards: _plan.inputs[wildcards.problem],
    threads: _all_cores
    resources:
        **_cluster.resources(_plan, _cluster.for_inputs),
    priority: 1
    script:
        "workflow/scripts/inputs.py"


# The priorities of the timed jobs are negative, so that the default scheduler's solver, which rounds, leaves them to
# the greedy one.
rule roofs:
    """Measure a device's best bandwidth and arithmetic, for the roofline figure."""
    input:
        lambda wildcards: _plan.unless_unmade(f"roofs/{wildcards.device}.{wildcards.version}.json"),
    output:
        RUN / "roofs/{device,[a-z]+}.{version,[0-9a-f-]+}.json",
    log:
        RUN / "logs/roofs/{device}.{version}.log",
    params:
        host=_plan.host,
        threads=_plan.config.settings.threads,
    threads: _all_cores
    resources:
        **_cluster.resources(_plan, _cluster.for_roofs),
    priority: -1
    script:
        "workflow/scripts/roofs.py"


rule measure:
    """Verify and time one kernel on an experiment's shapes and sweep points."""
    input:
        lambda wildcards: _plan.unless_unmade(f"measurements/{wildcards.job}.{wildcards.version}.json")
        or [*_plan.missing_inputs(wildcards.job), *map(ancient, _plan.searched_in(wildcards.job))],
    output:
        RUN / "measurements/{job,.+}.{version,[0-9a-f-]+}.json",
    log:
        RUN / "logs/{job}.{version}.log",
    params:
        job=lambda wildcards: _plan.jobs[wildcards.job],
        host=_plan.host,
        search=lambda wildcards: _plan.searched_in(wildcards.job),
        in_doubt=lambda wildcards: _plan.in_doubt.get(wildcards.job),
    threads: _all_cores
    resources:
        **_cluster.resources(_plan, _cluster.for_measure),
    priority: lambda wildcards: -1 - _plan.turns[wildcards.job]
    script:
        "workflow/scripts/measure.py"


# Snakemake deletes a job's outputs before it starts. The files of the next three rules must stay until their
# successors are whole, so the output of each is a stamp, which seals the files.
rule table:
    """Merge the records. It writes those of the jobs that are skipped whole, which spares each a process."""
    input:
        [_plan.records[key] for key in _plan.turns],
        _plan.roofs.values(),
    output:
        stamp=_plan.table_stamp,
    params:
        plan=_plan,
    localrule: True
    retries: 0
    script:
        "workflow/scripts/table.py"


_session.check_paths(_plan, rules.table.output.stamp)


rule report:
    """Draw the figures, the tables and the page."""
    input:
        _plan.table_stamp,
    output:
        # Copies for `snakemake --report`, which shows only outputs.
        report(RUN / ".copies/report.html", caption="workflow/captions/page.rst", category="Report"),
        report(
            directory(RUN / ".copies/figures"),
            patterns=["{figure}." + _plan.config.figures.formats[-1]],
            caption="workflow/captions/figure.rst",
            category="Figures",
        ),
        stamp=_plan.report_stamp,
    params:
        folder=RUN,
        style=_plan.config.figures,
    localrule: True
    retries: 0
    priority: 1
    script:
        "workflow/scripts/report.py"


rule paper_files:
    """Write the plots, tables and numbers of the config's `paper`, and judge its claims."""
    input:
        _plan.table_stamp,
    output:
        stamp=_plan.paper_stamp,
    params:
        folder=RUN,
        paper=_plan.config.paper,
        style=_plan.config.figures,
    localrule: True
    retries: 0
    script:
        "workflow/scripts/paper.py"


rule verdict:
    """Fail unless the rows passed and the claims hold. It comes last, so that all is written either way."""
    input:
        _plan.stamps,
    output:
        _plan.verdict_stamp,
    params:
        passes=list(map(str, _plan.passes)),
    localrule: True
    retries: 0
    shell:
        "cat -- {params.passes:q} 2>/dev/null && touch -- {output:q}"


rule by_name:
    """Offer each file of a run that has passed, as a target or an input. A rule without a command deletes nothing."""
    input:
        _plan.verdict_stamp,
        _session.reminder(_plan),
    output:
        RUN / "{file}",
    wildcard_constraints:
        file=_outputs.names(_plan),
    localrule: True
