/** Stand-ins with the signatures of the three types that the example takes from Leaf, which publishes no jar. */
package com.sankuai.inf.leaf;
