from gemmlab.pipeline.steps import make_table

plan = snakemake.params.plan
make_table(plan.manifest, plan.folder, plan.skipped, plan.host, plan.table_stamp)
