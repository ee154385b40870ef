# README.md in this folder says how to deploy these, and what to change for S3 and containers.
name: prefect-stratify

# The folder that you deploy from, as a run will see it. $PWD may be unset, stale or a link.
build:
  - prefect.deployments.steps.run_shell_script:
      id: clone
      script: pwd -P
      stream_output: false

# The code is installed where the worker runs, so there is nothing to pull.
pull: []

definitions:
  pool: &pool
    name: stratify
    job_variables:
      # Without this, a run starts in a temporary folder, and relative paths go with it.
      working_dir: "{{ clone.stdout }}"
  loans: &loans
    source: flows/loans.csv
    by: defaulted
    key: customer_id
    seed: 42

deployments:
  - name: nightly
    description: Splits new rows every night. Known rows keep their part.
    entrypoint: prefect_stratify.flows.split_dataset
    work_pool: *pool
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    concurrency_limit:
      limit: 1
      collision_strategy: ENQUEUE
    parameters:
      <<: *loans
      destination: splits/nightly

  - name: on-demand
    description: Splits any table. Every option is a field of the run form.
    entrypoint: prefect_stratify.flows.split_dataset
    # It stores no parameters, since a field that is emptied in the form takes the stored value.
    work_pool: *pool

  - name: on-dask
    description: The same flow, with its reading and writing on a Dask cluster.
    entrypoint: flows/on_dask.py:split_on_dask
    work_pool: *pool
    parameters:
      <<: *loans
      destination: splits/dask

  - name: after-nightly
    description: Trains on each version that the nightly run publishes.
    entrypoint: flows/training.py:train_model
    work_pool: *pool
    triggers:
      - type: event
        expect:
          - prefect-stratify.split.published
        match:
          prefect.resource.name: "{{ clone.stdout }}/splits/nightly"
        parameters:
          destination: "{{ event.payload.destination }}"
          version: "{{ event.payload.version }}"
