-- Ends wrk's output with a line of JSON. It hooks no request or response, so it costs wrk nothing.
function done(summary, latency)
    local errors = summary.errors
    print(string.format(
        '{"requests": %d, "received_bytes": %d, "seconds": %f, "p99_milliseconds": %f, ' ..
        '"errors": {"connect": %d, "read": %d, "write": %d, "status": %d, "timeout": %d}}',
        summary.requests, summary.bytes, summary.duration / 1e6, latency:percentile(99) / 1e3,
        errors.connect, errors.read, errors.write, errors.status, errors.timeout))
end
