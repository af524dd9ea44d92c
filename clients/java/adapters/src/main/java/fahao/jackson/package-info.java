/** Writes IDs as JSON strings, because JavaScript rounds integers above 2^53. */
package fahao.jackson;
