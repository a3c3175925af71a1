"""Scheduled health checks: what is remembered between runs, where results go, and the CronJobs."""
