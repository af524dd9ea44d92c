/** Fills the fields that are marked with {@link fahao.client.FahaoId}, for any framework. */
package fahao.entity;
