apiVersion: v2
name: submitqueue
description: A speculative merge queue, as a fleet on MySQL or as one pod on SQLite.
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
