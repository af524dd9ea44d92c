/** Programs that use the client. */
package fahao.tools;
