/** Sets up fahao in a Spring Boot application, from the properties under {@code fahao}. */
package fahao.spring;
