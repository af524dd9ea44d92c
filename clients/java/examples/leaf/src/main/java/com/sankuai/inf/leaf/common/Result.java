package com.sankuai.inf.leaf.common;

/** An ID, or a negative error code. */
public final class Result {
    private final long id;
    private final Status status;

    /** One of either. */
    public Result(long id, Status status) {
        this.id = id;
        this.status = status;
    }

    public long getId() {
        return id;
    }

    public Status getStatus() {
        return status;
    }
}
