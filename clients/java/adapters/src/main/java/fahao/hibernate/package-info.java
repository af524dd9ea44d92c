/** Hibernate 5.6 and later. */
package fahao.hibernate;
