package com.sankuai.inf.leaf.common;

/** Whether a {@link Result} holds an ID or an error code. */
public enum Status { SUCCESS, EXCEPTION }
