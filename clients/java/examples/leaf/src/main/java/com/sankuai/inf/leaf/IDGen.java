package com.sankuai.inf.leaf;

import com.sankuai.inf.leaf.common.Result;

/** What Leaf's callers hold. */
public interface IDGen {
    /** An ID for a key. */
    Result get(String key);

    /** Whether it is ready. */
    boolean init();
}
