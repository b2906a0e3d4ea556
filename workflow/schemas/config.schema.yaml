$schema: https://json-schema.org/draft/2020-12/schema
description: The study's configuration, after the defaults, the scale and the user's values are merged.
type: object
additionalProperties: false
properties:
  scale:
    description: A file in workflow/scales.
    type: string
  families:
    description: The families to run, or `all`.
    type: [string, array]
    minItems: 1
  device:
    description: >-
      Where models train. With `cuda` or `auto`, jobs ask the scheduler for a GPU. A job that cannot use
      it fails under `cuda`, and runs on the CPU under `auto`.
    enum: [cpu, cuda, auto]
  tables:
    description: Your own tables for the UCI comparison, by the name that the report gives them.
    type: object
    propertyNames: { $ref: "#/$defs/name" }
    additionalProperties: { $ref: "#/$defs/table" }
  images:
    description: Your own pictures for the VAE family, each a folder or zip archive. `celeba` is the official one.
    $ref: "#/$defs/paths"
  corpora:
    description: Your own text files for the text family, with one sentence a line.
    $ref: "#/$defs/paths"
  job:
    description: Defaults for every experiment.
    $ref: "#/$defs/experiment"
  experiments:
    description: One block for each notebook in notebooks/.
    type: object
    additionalProperties:
      $ref: "#/$defs/experiment"
      required: [datasets, methods]

$defs:
  name:
    description: It becomes part of a path, so it is letters, digits, dots, hyphens and underscores.
    type: string
    pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
  names:
    type: array
    uniqueItems: true
    items: { $ref: "#/$defs/name" }
  paths:
    type: object
    propertyNames: { $ref: "#/$defs/name" }
    additionalProperties: { type: string }
  count: { type: integer, minimum: 1 }
  table:
    description: A path, or a path with the options of `fml fit`.
    type: [string, object]
    additionalProperties: false
    required: [path]
    properties:
      path: { type: string }
      columns: { type: array, items: { type: [string, integer] } }
      exclude: { type: array, items: { type: [string, integer] } }
      separator: { type: string, minLength: 1, maxLength: 1 }
      decimal: { enum: [".", ","] }
      header: { type: boolean }
      skip_rows: { type: integer, minimum: 0 }
      sheet: { type: string }
      encoding: { type: string }
  experiment:
    type: object
    additionalProperties: false
    properties:
      datasets: { $ref: "#/$defs/names" }
      methods: { $ref: "#/$defs/names", minItems: 1 }
      seeds:
        description: How many seeds, counted from 0.
        $ref: "#/$defs/count"
      one_seed:
        description: Data sets that get the first seed alone. The report marks them as short runs.
        $ref: "#/$defs/names"
      job_per:
        description: The axes whose values each get their own job. The others are looped over inside one.
        type: array
        uniqueItems: true
        items: { enum: [dataset, method, seed] }
      cpu_only:
        description: Methods that have no use for a GPU, or `all`.
        anyOf: [{ $ref: "#/$defs/names" }, { const: all }]
      parameters:
        description: Values for the notebook's parameters cell, which says what each means.
        type: object
      threads: { $ref: "#/$defs/count" }
      mem_mb: { $ref: "#/$defs/count" }
      runtime:
        description: Minutes.
        $ref: "#/$defs/count"
