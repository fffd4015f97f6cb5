"""The MongoDB databases behind rocprofiler-compute's Grafana dashboards."""
