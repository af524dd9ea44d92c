/** MyBatis and MyBatis-Plus. */
package fahao.mybatis;
