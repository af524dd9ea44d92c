/** The algorithms FAHAO, FAHAO_GENE and FAHAO_TIME for ShardingSphere. */
package fahao.shardingsphere;
