--
-- PostgreSQL database dump
--

\restrict uORGLjGT6ZP8pq7EUbaHGxooDBxDPUV6wovzkOoB1HOE3fcGT9dhfHseqfcZmGs

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: books; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA books;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: charges; Type: TABLE; Schema: books; Owner: -
--

CREATE TABLE books.charges (
    id text NOT NULL,
    price integer
);


--
-- Name: charges charges_pkey; Type: CONSTRAINT; Schema: books; Owner: -
--

ALTER TABLE ONLY books.charges
    ADD CONSTRAINT charges_pkey PRIMARY KEY (id);


--
-- PostgreSQL database dump complete
--

\unrestrict uORGLjGT6ZP8pq7EUbaHGxooDBxDPUV6wovzkOoB1HOE3fcGT9dhfHseqfcZmGs

