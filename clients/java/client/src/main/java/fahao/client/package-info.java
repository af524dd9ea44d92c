/** The client of fahao, a distributed ID generator. Start at {@link fahao.client.Fahao}. */
package fahao.client;
